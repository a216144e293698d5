"""Runs a few ranks of a job that has many, and stands in for the others."""
