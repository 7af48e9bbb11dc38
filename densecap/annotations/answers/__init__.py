"""The events in a video language model's answers, and an account of what could not be read."""

from densecap.annotations.answers.files import Parsed, parse_answer, parse_answers

__all__ = ["Parsed", "parse_answer", "parse_answers"]
