"""ESMM written for speed in PyTorch: one sparse table, one first layer for both towers, and fused Adam."""

from stopwatch import timed

with timed("import"):
    import numpy as np
    import torch
    import torch._dynamo  # which the first optimiser would import
    from esmm_stages import Stages, keep_freed_memory
    from torch import nn

keep_freed_memory()
stages = Stages()
table_optimizer, table_rate, tower_rate = stages.settings
ids, test_ids = (torch.tensor(stages.work[name] + stages.offsets[:-1]) for name in ("ids", "test_ids"))
click, conversion = (torch.tensor(labels, dtype=torch.float32) for labels in (stages.click, stages.conversion))
torch.sparse.check_sparse_tensor_invariants.disable()


class RowAdagrad:
    """Adagrad with one sum of squares a row. `torch.optim.Adagrad` spends a quarter of a step on merging repeats."""

    def __init__(self, parameters, lr):
        (self.table,), self.rate = parameters, lr
        self.squares = torch.full([len(self.table)], 0.1 / stages.batch_size**2)

    @torch.no_grad()
    def step(self):
        rows, places = self.table.grad._indices()[0].unique(return_inverse=True)
        gradients = self.table.grad._values()
        summed = torch.zeros(len(rows), 18).scatter_add_(0, places[:, None].expand_as(gradients), gradients)
        squares = self.squares.index_add_(0, rows, summed.square().mean(1))[rows]
        self.table[rows] -= summed * (self.rate * squares.rsqrt())[:, None]


class ESMM(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        start = torch.empty(int(stages.offsets[-1]), 18).normal_(std=0.01)
        self.table = nn.Embedding.from_pretrained(start, freeze=False, sparse=True)
        self.first = nn.Linear(18 * ids.shape[1], 400)
        self.rest = nn.ModuleList(nn.Sequential(nn.Linear(200, 80), nn.ReLU(True), nn.Linear(80, 1)) for _ in range(2))
        for tower, rate in zip(self.rest, stages.base_rates, strict=True):
            nn.init.constant_(tower[-1].bias, np.log(rate / (1 - rate)))
        self.optimizers = (
            getattr(torch.optim, table_optimizer, RowAdagrad)(self.table.parameters(), lr=float(table_rate)),
            torch.optim.Adam([*self.first.parameters(), *self.rest.parameters()], lr=float(tower_rate), fused=True),
        )
        self.decay = torch.optim.lr_scheduler.LambdaLR(self.optimizers[1], lambda step: (1 + step / 200) ** -0.5)

    def forward(self, ids):
        halves = self.first(self.table(ids).flatten(1)).relu_().chunk(2, dim=1)
        return [tower(half)[:, 0] for tower, half in zip(self.rest, halves, strict=True)]


def prepare(stage):
    return [
        (ids[rows], click[rows], conversion[rows]) for rows in torch.tensor(stages.rows(stage)).split(stages.batch_size)
    ]


def train(model, batches):
    cross_entropy = nn.functional.binary_cross_entropy
    for batch, clicked, converted in batches:
        ctr_logit, cvr_logit = model(batch)
        if stages.kept < 1:
            cvr_logit.register_hook(lambda gradient: gradient * float(stages.work["balance"]))
        ctr = (ctr_logit - np.log(stages.kept)).sigmoid()
        model.zero_grad()
        mean = cross_entropy(ctr, clicked) + cross_entropy(ctr * cvr_logit.sigmoid(), converted)
        (mean * (len(batch) / stages.batch_size)).backward()  # a short last batch counts for less
        for optimizer in (*model.optimizers, model.decay):
            optimizer.step()
    return model


@torch.no_grad()
def predict(model):
    return torch.cat([torch.stack(model(batch)).sigmoid().prod(0) for batch in test_ids.split(4096)]).numpy()


stages.run(ESMM, prepare, train, predict)
