# bounding_box_encode.
extends: derived

knobs:
  # The four codes of an anchor share their work, and less than a block of the result.
  code: [whole]
