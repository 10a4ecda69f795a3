"""TransR in plain PyTorch: a matrix gathered for each triple, and SGD on a margin loss."""

import time

import numpy as np


def rate(train: np.ndarray, dim: int, batch: int, epochs: int) -> tuple[float, str]:
    """Triples a second over all epochs but the first, and what ran them.

    It shuffles and draws its one negative on the device, and does not check that against train.
    """
    import torch
    from torch.nn.functional import embedding, normalize, relu

    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.set_float32_matmul_precision("high")  # As JAX has it on a GPU.
    triples = torch.as_tensor(train.astype(np.int64), device=device)
    entities, relations = int(train[:, [0, 2]].max()) + 1, int(train[:, 1].max()) + 1
    vectors, translations = (normalize(torch.randn(n, dim, device=device)) for n in (entities, relations))
    matrices = torch.eye(dim, device=device).reshape(1, -1).repeat(relations, 1)
    optimizer = torch.optim.SGD([x.requires_grad_() for x in (vectors, translations, matrices)], 0.001)
    ends = []
    for _ in range(epochs):
        for rows in torch.randperm(len(triples), device=device).split(batch):
            head, relation, tail = triples[rows].T
            drawn, is_head = torch.randint_like(head, entities), torch.rand(len(rows), device=device) < 0.5
            ids = torch.stack([head, drawn.where(is_head, head), tail, tail.where(is_head, drawn)], 1)
            mapped = embedding(ids, vectors) @ embedding(relation, matrices).view(-1, dim, dim)
            distances = (
                (mapped[:, :2] + embedding(relation, translations)[:, None] - mapped[:, 2:]).abs().sum(2)
            )
            optimizer.zero_grad()
            relu(1 + distances[:, 0] - distances[:, 1]).sum().backward()
            optimizer.step()
            with torch.no_grad():
                for table in vectors, translations:
                    table.renorm_(2, 0, 1)
        vectors.sum().item()  # Waits for the device.
        ends.append(time.perf_counter())
    return len(train) / np.diff(ends).mean(), f"PyTorch {torch.__version__} on {device}"
