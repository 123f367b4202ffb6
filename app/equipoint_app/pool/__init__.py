"""The processes that run heavy tasks for the API, each under limits of time and memory."""
