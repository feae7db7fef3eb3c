"""Identity providers and stores for the tests: real servers, and stand-ins for hosted ones."""
