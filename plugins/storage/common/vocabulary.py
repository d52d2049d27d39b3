"""Words that say nothing of a text's subject, and English forms that no stemmer relates."""


def _listed(text: str) -> frozenset[str]:
    return frozenset(text.split())


STOP_WORDS = _listed(
    """a about all also am an and any are as at be because been being both but by can could did do does doing during
    each for from had has have having he her here hers herself him himself his how i if in into is it its itself just
    me my myself no nor not of on or our ours she should so some such than that the their theirs them themselves then
    there these they this those to too us very was we were what when where which while who whom whose why with would
    you your yours yourself"""
)
STOP_CHARACTERS = frozenset("的了是在我你他她它们和与及吗呢吧啊呀么这那哪个有也就都很还把被什谁")
STOP_PAIRS = _listed(
    """什么 是什 怎么 为什 哪里 哪个 哪些 多少 我们 你们 他们 我的 你的 他的 她的 这个 那个 一个 一下 可以 是不 不是
    的是 我是 你是 是谁 请问 有没 没有"""
)

_FORMS = """become became; begin began begun; break broke broken; bring brought; build built; buy bought; catch caught;
    child children; choose chose chosen; come came; draw drew drawn; drink drank drunk; drive drove driven;
    eat ate eaten; fall fell fallen; feel felt; fight fought; fly flew flown; foot feet; forget forgot forgotten;
    get got gotten; give gave given; go went gone goes; grow grew grown; hear heard; hold held; keep kept;
    know knew known; lead led; lose lost; make made; man men; meet met; mouse mice; pay paid; ride rode ridden;
    run ran; say said; see saw seen; sell sold; send sent; sing sang sung; sit sat; sleep slept; speak spoke spoken;
    spend spent; stand stood; steal stole stolen; swim swam; take took taken; teach taught; tell told; think thought;
    throw threw thrown; tooth teeth; wear wore worn; wife wives; win won; woman women; write wrote written"""
IRREGULAR = {form: base for base, *forms in map(str.split, _FORMS.split(";")) for form in forms}
