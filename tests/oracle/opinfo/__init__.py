"""Score rushlight against PyTorch on the sample inputs of PyTorch's own test suite.

    python -m tests.oracle.opinfo values errors      # some checks, every entry
    python -m tests.oracle.opinfo -k 'triu|tril' -v  # every check, some entries, with what went wrong
    python -m tests.oracle.opinfo --record           # rewrite known_gaps.txt
    python -m tests.oracle.opinfo --record grad      # rewrite one check's gaps, and hold that check from now on

An entry is an operator, a module or an optimizer. One program runs on both libraries: shapes, dtypes, values, effects
on the inputs, view-or-copy and the strides of views must agree. An entry passes a check when all its samples do.
Samples that PyTorch refuses are left out, except under `errors`, where the type of the exception must agree.

The exit status is 1 if an entry fails a held check and known_gaps.txt does not list it.
"""
