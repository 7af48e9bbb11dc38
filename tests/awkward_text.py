"""Sentences that look like markup of some kind."""

AWKWARD = [
    "<script>document.title = 'ran'</script>",
    '"><img src=x onerror="document.title = 1">',
    "salt & pepper &amp; <i>oil</i>",
    "first\n\n2\n00:00:01,000 --> 00:00:02,000\nsecond",
    "00:00:01.000 --> 00:00:02.000",
    r"{\an8}top\Nnext {y:i}",
    "NOTE $rows ${name} <!--",
    "42",
    "男が走る שלום",
]
