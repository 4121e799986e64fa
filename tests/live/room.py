"""A JACK client that stands for a room, until its standard input closes.

wire   returns what it hears.
echo   returns it through a distorting loudspeaker and a reverberant path.
count  says 1, 2, 3 and so on, in units of 2**-21, and saves what it hears in heard.npy.
"""

import sys

import numpy as np


class Echo:
    def __init__(self):
        tail = np.random.default_rng(0).normal(size=300) * np.exp(-np.arange(300) / 50)
        self.path = np.r_[np.zeros(400), 0.5 * tail / np.linalg.norm(tail)]
        self.past = np.zeros(len(self.path) - 1)

    def __call__(self, heard):
        sound = np.r_[self.past, np.tanh(2 * heard) / 2]
        self.past = sound[len(heard) :]
        return np.convolve(sound, self.path, "valid")


class Count:
    def __init__(self):
        self.heard, self.said = [], 0

    def __call__(self, heard):
        self.heard.append(heard.copy())
        self.said += len(heard)
        return (self.said - np.arange(len(heard))[::-1]) / 2**21


def main(behaviour):
    import sounddevice

    answer = {"wire": np.asarray, "echo": Echo(), "count": Count()}[behaviour]

    def callback(heard, said, *_):
        said[:, 0] = answer(heard[:, 0])

    with sounddevice.Stream(device="system", channels=1, callback=callback):
        print("ready", flush=True)
        sys.stdin.read()
    if behaviour == "count":
        np.save("heard.npy", np.concatenate(answer.heard) * 2**21)


if __name__ == "__main__":
    main(sys.argv[1])
