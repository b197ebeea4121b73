"""One case, as a source for any command: `PASSLENS_CASE=MODEL:CASE passlens verify alone.py --dialect DIALECT`."""

import os

from models import load
from pipelines import passes_of

model, _, case = os.environ["PASSLENS_CASE"].rpartition(":")
mod, passes = load(model), passes_of(model, case)
