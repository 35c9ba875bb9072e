"""Any lmcore model in flashlight-text's decoders, which torchaudio's `ctc_decoder` is built on."""

from flashlight.lib.text.decoder import LM, LMState


class LmcoreLM(LM):
    """`words` lists the decoder's words by their index. Scores are log10, as from its KenLM."""

    def __init__(self, lm, words):
        super().__init__()
        self.lm, self.words, self.steps = lm, words, {}

    def start(self, start_with_nothing):
        root = LMState()
        self.steps = {root: (0.0, self.lm.state(bos=not start_with_nothing))}
        return root

    def score(self, state, index):
        # The decoder asks again at each frame, and `child` gives the same object each time.
        if (child := state.child(index)) not in self.steps:
            word = self.words[index] if index >= 0 else "</s>"
            self.steps[child] = self.lm.step(self.steps[state][1], word)
        return child, self.steps[child][0]

    def finish(self, state):
        return self.score(state, -1)
