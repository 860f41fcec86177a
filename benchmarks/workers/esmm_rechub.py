"""torch-rechub's ESMM, on its bare training step."""

from stopwatch import timed

with timed("import"):
    import numpy as np
    import torch
    import torch._dynamo  # which the first optimiser would import
    from esmm_stages import Stages, keep_freed_memory
    from torch_rechub.basic.features import SparseFeature
    from torch_rechub.models.multi_task import ESMM

keep_freed_memory()
stages = Stages()
work, (adam,) = stages.work, stages.settings
fields = [SparseFeature(f"field_{number}", int(size), 18) for number, size in enumerate(work["sizes"])]
click, conversion = (torch.tensor(work[name], dtype=torch.float32) for name in ("click", "conversion"))
torch.manual_seed(0)


def by_field(ids):
    return {field.name: torch.tensor(column) for field, column in zip(fields, ids.T, strict=True)}


def prepare(stage):
    pieces = torch.tensor(stages.rows(stage)).split(stages.batch_size)
    return [(by_field(work["ids"][rows]), click[rows], conversion[rows]) for rows in pieces]


def build():
    # It looks its user fields up twice, so one alone is the fastest split.
    model = ESMM(fields[:1], fields[1:], cvr_params={"dims": [200, 80]}, ctr_params={"dims": [200, 80]})
    for tower, rate in ((model.tower_ctr, click.mean()), (model.tower_cvr, conversion.sum() / click.sum())):
        layers = [layer for layer in tower.mlp if isinstance(layer, torch.nn.Linear | torch.nn.ReLU)]
        torch.nn.init.constant_(layers[-1].bias, rate.logit())
        tower.mlp = torch.nn.Sequential(*layers)
    return model, torch.optim.Adam(model.parameters(), fused=adam == "fused")


def train(built, batches):
    model, optimizer = built
    for ids, clicked, converted in batches:
        _, ctr, ctcvr = model(ids).T
        cross_entropy = torch.nn.functional.binary_cross_entropy
        loss = cross_entropy(ctr, clicked) + cross_entropy(ctcvr, converted)
        model.zero_grad()
        loss.backward()
        optimizer.step()
    return built


@torch.no_grad()
def predict(built):
    return torch.cat([built[0](by_field(ids)) for ids in np.array_split(work["test_ids"], 8)])[:, 2].numpy()


stages.run(build, prepare, train, predict, again=False)
