ops:
  # An op with a rule and an expansion of its own.
  - name: runningMax
    module: ./src/running-max.ts

  # An op that is only a kernel: a stock rule gives its layouts, and its samples.
  - name: softShrink
    summary: Moves each element towards zero by `lambda`, and no further.
    rule: elementwise
    accepts: float
    attrs:
      lambda: { type: number, default: 0.5, min: 0 }
    kernel: { module: ./src/soft-shrink.ts, export: softShrink }
