"""Numbers to decimal text and back, with no locale and no allocation."""
