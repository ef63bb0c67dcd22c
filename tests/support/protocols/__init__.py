"""The wire protocols of the scripted model, one module each.

A protocol module has no I/O and no state. It offers:

    serves(path)          whether a POST to that path asks it for a model's turn
    read(path, body)      the request, as a Conversation
    say(text)             the server-sent events of an answer in text
    run(command, escalate)  the events of a call to the harness's shell tool
"""

from tests.support.protocols import anthropic, chat_completions, gemini, responses

PROTOCOLS = (anthropic, chat_completions, gemini, responses)
