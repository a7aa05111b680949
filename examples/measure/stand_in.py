"""A device for those without one: the simulator, with the constants of another target.

    autotile tune op.yaml --measure "python stand_in.py other_chip.yaml"

It shows all that a command must do: read one JSON object, and print microseconds.
"""

import json
import sys

import autotile

request = json.load(sys.stdin)
kernel = autotile.read_cce(request["source"], sys.argv[1], cache=request["workload"]["cache"])
print(kernel.time_us)
