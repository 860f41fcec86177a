import re
import shlex


def commands(page):
    """The arguments of each `jaxmta` command in a page's shell examples."""
    script = "".join(re.findall(r"(?ms)^```sh\n(.*?)^```", page.read_text("utf-8"))).replace("\\\n", " ")
    return [shlex.split(line, comments=True) for line in re.findall(r"(?m)^jaxmta ([a-z].*)", script)]
