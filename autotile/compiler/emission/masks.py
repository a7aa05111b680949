"""Drop the mask writes that change nothing."""

from autotile.machine.isa.program import Body, Call, For, If, Operand, Statement

Mask = tuple[Operand, ...] | None


def drop_repeated_masks(body: Body) -> Body:
    return _dropped(body, None)[0]


def _dropped(body: Body, mask: Mask) -> tuple[Body, Mask]:
    """`mask` is what the register holds, if that is known."""
    kept: list[Statement] = []
    for statement in body:
        if isinstance(statement, Call) and statement.name == "set_vector_mask":
            if statement.args == mask:
                continue
            mask = statement.args
        elif isinstance(statement, For):
            masks = _masks(statement.body)
            is_constant = all(isinstance(half, int) for one in masks for half in one)
            if len(masks) == 1 and is_constant and mask not in masks:  # it goes before the loop
                (mask,) = masks
                kept.append(Call("set_vector_mask", mask))
            steady = masks <= {mask}
            if masks:
                inner, _ = _dropped(statement.body, mask if steady else None)
                statement = For(statement.var, statement.start, statement.stop, inner)
            mask = mask if steady else None
        elif isinstance(statement, If):
            then, taken = _dropped(statement.then, mask)
            otherwise, skipped = _dropped(statement.otherwise, mask)
            statement, mask = (
                If(statement.condition, then, otherwise),
                taken if taken == skipped else None,
            )
        kept.append(statement)
    return tuple(kept), mask


def _masks(body: Body) -> set[tuple[Operand, ...]]:
    masks = set()
    for statement in body:
        if isinstance(statement, Call) and statement.name == "set_vector_mask":
            masks.add(statement.args)
        elif isinstance(statement, For):
            masks |= _masks(statement.body)
        elif isinstance(statement, If):
            masks |= _masks(statement.then + statement.otherwise)
    return masks
