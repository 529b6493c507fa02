"""`treadle load-test` against `treadle serve`."""


def test_the_load_test_counts_what_the_server_does(treadle, serve, random_folder):
    server = serve(random_folder, "--api-key", "key")
    flags = ["load-test", server.url, "-n", 8, "--prompt-tokens", "70-90", "--output-tokens", 12, "--seed", 1]
    flags += ["--token-ids", "10-200", "--json"]
    assert "8 of 8 requests failed. The first: status 401" in treadle.error(*flags)

    cold, warm = (treadle.json(*flags, "--api-key", "key") for _ in range(2))
    assert (cold["finished"], cold["generated_tokens"], cold["cached_tokens"]) == (8, 96, 0)
    assert all(70 <= request["prompt_tokens"] <= 90 for request in cold["requests"])
    assert warm["prompt_tokens"] == cold["prompt_tokens"]
    assert warm["cached_tokens"] >= 8 * 64

    chats = treadle.json("load-test", server.url, "--chat", "-f", "-", "--json", "--api-key", "key", stdin="a\nb\n")
    assert chats["generated_tokens"] == sum(request["max_tokens"] for request in chats["requests"])
