"""A local worker's process. It does what its parent sends, and ends the moment the parent does."""

import gc
import os
import pickle
import queue
import sys
import threading


def main() -> None:
    gc.set_threshold(200_000)  # JAX's many objects stay alive, so scanning them is wasted.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not end up among the replies.
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                calls.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        function, task = pickle.loads(calls.get())
        pickle.dump(function(task), replies)
        replies.flush()


if __name__ == "__main__":
    main()
