"""Sections and sentences."""

import random

from treatwise.notes.layout import sentences, sentences_over
from treatwise.notes.mention import Span


def test_the_sentences_over_a_span_are_those_of_the_whole_note():
    draw = random.Random(0)
    pieces = ["No pain. ", "Dr. Who ", "\r\n", "\n\n", "FH: ", "Plan:\n", "and ", "why? ", "goes on " * 40, "- a\n"]
    for _ in range(100):
        text = "".join(draw.choices(pieces, k=30))
        every = sentences(text)
        for start in draw.sample(range(len(text)), 10):
            span = Span(start, start + draw.randint(1, 30))
            assert sentences_over(text, span) == [s for s in every if s.start < span.end and span.start < s.end]
