"""The plain script that a user would write for a Hugging Face model. memcast runs it with its request, as JSON."""
