"""State the largest input that detmap takes. docs/formats.md has the same numbers."""

FILE_BYTES = 16 << 30  # a file that is read a block at a time: JSON records, CSV
PIECE_BYTES = 1 << 30  # what must be parsed in one piece: an XML or text file, or a JSON file apart from its records
SMALL_FILE_BYTES = 64 << 20  # a list of names or of images, a config file
PARQUET_ROWS = 200_000_000  # about as many as a CSV file of the largest size has
MEMBERS = 500_000  # of a zip archive; all of COCO with a label file for each picture has half as many
MEMBER_LIST_BYTES = 64 << 20
MEMBER_DEPTH = 32
COMPRESSION_RATIO = 200  # labels shrink to a fifth or a fiftieth, and a run of one byte to a thousandth
BYTES_AT_ANY_RATIO = 32 << 20
YAML_BYTES = 2 << 20
YAML_ALIASES = 100
YAML_DEPTH = 50
BOXES_IN_IMAGE = 200_000
OVERLAPPING_PAIRS = 50_000_000
THRESHOLDS = 1_000
AREA_RANGES = 15  # with the range of all sizes, they are the bits of one word
CAPS = 16
RESAMPLES = 100_000
THREADS = 1_024
ANY_AREA = 1e300  # the end of an area range that has none, since JSON cannot hold infinity
COORDINATE = 1e15
POLYGON_COORDINATE = 1e6
MASK_PIXELS = 500_000_000  # the kernels keep the number of a pixel in 30 bits
MASK_RUNS = 20_000_000
VIDEO_FRAMES = 5_000_000
