"""The tokens that the scripted model reports. No two requests have the same, so a sum shows any slip."""

from contextvars import ContextVar
from typing import NamedTuple


class Usage(NamedTuple):
    input: int  # All of it, the next two included.
    cached: int
    written: int  # To the cache. Only Anthropic's protocol tells of it.
    output: int  # All of it, the next one included.
    reasoning: int

    @classmethod
    def of_request(cls, number):
        return cls(3000 + 101 * number, 2000 + 37 * number, 300 + number, 50 + 7 * number, 20 + number)

    def for_anthropic(self):
        return {
            "input_tokens": self.input - self.cached - self.written,
            "cache_read_input_tokens": self.cached,
            "cache_creation_input_tokens": self.written,
            "output_tokens": self.output,
        }

    def for_openai(self, input_name, output_name):
        return {
            input_name: self.input,
            f"{input_name}_details": {"cached_tokens": self.cached},
            output_name: self.output,
            f"{output_name}_details": {"reasoning_tokens": self.reasoning},
            "total_tokens": self.input + self.output,
        }

    def for_gemini(self):
        return {
            "promptTokenCount": self.input,
            "cachedContentTokenCount": self.cached,
            "candidatesTokenCount": self.output - self.reasoning,
            "thoughtsTokenCount": self.reasoning,
            "totalTokenCount": self.input + self.output,
        }


# That of the request which this thread is answering.
USAGE = ContextVar("usage")
