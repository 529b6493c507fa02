"""The pages that scripts/generate-docs writes."""

NOTICE = "<!-- Written by scripts/generate-docs. Change its sources, and run it again. -->"


class DocsError(Exception):
    """A fault in what a page is made from."""
