import lmcore


def test_help_lists_the_keywords_of_train():
    for name in "valid", "min_count", "tokenizer", "unwrap", "memory":
        assert f"    {name}: " in lmcore.train.__doc__


def test_the_settings_apply_to_the_validation_text_too():
    class Spy(lmcore.Smoother):
        def fit(self, data):
            assert (list(data.vocabulary)[3:], data.seed) == (["a"], 3)
            assert list(data.valid.lines()) == [["a", "<unk>"]]
            return data.fit(lmcore.Smoother.parse("witten-bell"))

    options = {"lowercase": True, "min_count": 2, "seed": 3}
    assert lmcore.train(["A b", "a c"], smoother=Spy(), valid=["A d"], **options).order == 3
