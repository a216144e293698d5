"""Proximal policy optimization, with rollouts on the GPU and an environment in NumPy."""

import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical

torch.manual_seed(0)
random = np.random.default_rng(0)
ENVIRONMENTS, HORIZON, FEATURES, ACTIONS = 64, 16, 512, 6


def network(outputs):
    return nn.Sequential(nn.Linear(FEATURES, 1024), nn.Tanh(), nn.Linear(1024, outputs))


class Agent(nn.Module):
    def __init__(self):
        super().__init__()
        self.actor, self.critic = network(ACTIONS), network(1)

    def act(self, state, action=None):
        choices = Categorical(logits=self.actor(state))
        action = choices.sample() if action is None else action
        return action, choices.log_prob(action), self.critic(state).flatten()


def play(actions):
    return random.normal(size=(ENVIRONMENTS, FEATURES)).astype(np.float32), np.eye(ACTIONS)[actions, 0]


agent = Agent().to("cuda")
optimizer = torch.optim.Adam(agent.parameters())
states = torch.zeros(HORIZON, ENVIRONMENTS, FEATURES, device="cuda")
actions, old_logs, rewards = torch.zeros(3, HORIZON, ENVIRONMENTS, device="cuda")
observation, _ = play(np.zeros(ENVIRONMENTS, int))

for update in range(2):
    for time in range(HORIZON):
        states[time] = torch.from_numpy(observation).cuda()
        with torch.no_grad():
            action, old_logs[time], _ = agent.act(states[time])
        actions[time] = action
        observation, reward = play(action.cpu().numpy())
        rewards[time] = torch.tensor(reward).cuda()

    returns = rewards.flip(0).cumsum(0).flip(0).flatten()
    for chosen in np.split(random.permutation(HORIZON * ENVIRONMENTS), 2):
        _, logs, values = agent.act(states.flatten(0, 1)[chosen], actions.flatten().long()[chosen])
        ratio, advantage = (logs - old_logs.flatten()[chosen]).exp(), returns[chosen] - values.detach()
        loss = -torch.min(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage).mean()
        optimizer.zero_grad()
        (loss + (values - returns[chosen]).square().mean()).backward()
        optimizer.step()
    print(f"update {update}: mean reward {rewards.mean().item():.2f}")
