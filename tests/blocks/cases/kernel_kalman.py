PROCESSORS = {
    "kernel_kalman": {
        "input": "a",
        "training": "in.npy",
        "components": 4,
        "rounds": 1,
        "budget": 30,
    }
}
