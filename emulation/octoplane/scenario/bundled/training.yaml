# Six steps of Megatron-5B at a two-thousandth of its size; a T1 goes silent in the fourth.
fabric: {t0: 4}
workload:
  - {kind: training, model: megatron-5b, tp: 2, dp: 2, pp: 2, steps: 6, scale: 0.05%}
faults:
  - {at: 3ms, kind: blackhole, switch: p3-t1-1, for: 1ms}
