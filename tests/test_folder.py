from concurrent.futures import ThreadPoolExecutor

from feedloom import folder


def test_commands_that_look_for_a_server_keep_none_from_starting(tmp_path):
    def start():
        for _ in range(500):
            with folder.serving_from(tmp_path, alone=True, url="here"):
                pass

    with ThreadPoolExecutor(1) as pool:
        starting = pool.submit(start)
        while not starting.done():
            folder.serves_a_cluster(tmp_path)
            folder.lone_server(tmp_path)
    assert starting.exception() is None
