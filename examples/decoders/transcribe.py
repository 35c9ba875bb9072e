"""Transcribe with pyctcdecode and any lmcore model: transcribe.py MODEL LABELS UTTERANCES

LABELS is a JSON list of the acoustic model's characters, in its order. UTTERANCES is an .npz file
with an array of log-probabilities for each utterance, a row for each frame.
"""

import json
import multiprocessing
import sys
from pathlib import Path

import numpy as np

import lmcore.kenlm

lmcore.kenlm.install()  # before pyctcdecode imports kenlm

from pyctcdecode import build_ctcdecoder  # noqa: E402

model, labels, utterances = sys.argv[1:]
words = list(lmcore.load(model).vocabulary)[3:]  # without <unk>, <s> and </s>
decoder = build_ctcdecoder(json.loads(Path(labels).read_bytes()), model, words)
frames = dict(np.load(utterances))
with multiprocessing.get_context("fork").Pool() as pool:  # after the decoder, so that it is shared
    transcripts = decoder.decode_batch(pool, list(frames.values()))
for name, transcript in zip(frames, transcripts, strict=True):
    print(name, transcript, sep="\t")
