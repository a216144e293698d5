"""Writes decoder.pt2. The model is built on the meta device, so the file holds no weights."""

import torch
from decoder import Decoder

with torch.device("meta"):
    model, ids = Decoder(), torch.zeros(2, 16, dtype=torch.long)

any_size = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
torch.export.save(torch.export.export(model.train(), (ids,), dynamic_shapes=[any_size]), "decoder.pt2")
