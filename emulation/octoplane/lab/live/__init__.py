"""A lab that stays up, and the commands that reach it from other terminals.

`up` owns the runtime and steps it in time with the wall clock. Between steps it answers
commands: JSON that arrives on a Unix socket (`server`) or from the web page, and that `lab`
carries out. The other side (`client`, `views`, `top`, `extcap`) imports nothing heavy, so a
fault lands a moment after Enter is pressed.
"""
