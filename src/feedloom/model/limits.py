"""Every fixed limit on input, set above real use."""

BODY_BYTES = 65_536
QUERY_BYTES = 8_192
DATA_BYTES = 4_096
DATA_DEPTH = 32
TEXT_CODE_POINTS_PER_CHARACTER = 16  # bounds text that stacks marks on few letters
NAME_LENGTH = 100
BIO_LENGTH = 500
LOCATION_LENGTH = 100
PASSWORD_LENGTHS = range(8, 257)
KEY_LENGTH = 255  # of an Idempotency-Key and of an imported ref
PAGE_SIZE = 100
DEFAULT_PAGE_SIZE = 20
TIES_PER_USER = 20_000  # follows, blocks and mutes, each
IMPORT_LINE_LENGTH = 131_072

MEDIA_PER_POST = 4
ALT_LENGTH = 1_500
PICTURE_BYTES = 20 << 20
VIDEO_BYTES = 100 << 20
PIXELS = 52_000_000  # of a picture, with all its frames together
FRAMES = 1_000
UPLOAD_SECONDS = 900  # how long an upload URL works
UNUSED_MEDIA_SECONDS = 86_400

STREAMS_PER_USER = 20  # in one process
STREAMS_PER_PROCESS = 10_000

READS_PER_MINUTE = 3_000
WRITES_PER_MINUTE = 600
SIGN_INS_PER_MINUTE = 30
