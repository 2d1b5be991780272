"""A server with OpenAI's API: `python -m tenweft.serve MODEL`. It needs the extra `serve`."""
