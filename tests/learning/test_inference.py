from concurrent.futures import ThreadPoolExecutor

import torch

from ribvert.learning.inference import side_by_side


def test_each_item_gets_one_thread_and_the_rest_of_the_process_keeps_its_own():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        assert list(side_by_side(lambda at: (at, torch.get_num_threads()), range(9))) == [(at, 1) for at in range(9)]
        with ThreadPoolExecutor(1) as later:
            assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == 3
    finally:
        torch.set_num_threads(before)
