"""Run the viewer's real server on a free local port."""

from contextlib import contextmanager


@contextmanager
def served(result, **options):
    """Serve a result or a comparison, and give the URL with its token. `options`, such as `images`, go to `browse`."""
    with result.browse(no_open=True, block=False, **options) as viewer:
        yield viewer.url
