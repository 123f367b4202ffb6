"""The limits past which input is refused at once."""

MAX_D = 1_000
MAX_N = 2**20
MAX_COORDINATES = 2**26  # n × d: 512 MiB for each of a set's arrays
MAX_CLOUD_N = 131_072  # rows that are trained or scored in a region or a table, whose cloud must be far larger
MAX_RUNS = 131_072  # of a study
MAX_RUN_NUMBER = 2**20  # higher than MAX_RUNS, since the numbers of removed runs are not reused
MAX_WORK = 7_200.0  # a job's estimated seconds on two cores
MAX_CONSTRAINTS = 200
MAX_FORMULA_LENGTH = 100_000
MAX_FORMULA_DEPTH = 200
