"""What the roles in a launch allow."""

import re
from collections.abc import Collection

MEMBERSHIP = "http://purl.imsglobal.org/vocab/lis/v2/membership"
STAFF = set(
    "Instructor TeachingAssistant ContentDeveloper Administrator SysAdmin AccountAdmin Mentor Observer Manager "
    "Officer Faculty Staff".split()
)


def is_instructor(roles: Collection[str]) -> bool:
    """In this course. Being an instructor elsewhere in the institution means nothing."""
    return "Instructor" in _in_course(roles)


def is_learner(roles: Collection[str]) -> bool:
    """Someone with no telling role counts as a student, since the other error would lose their grade."""
    if is_instructor(roles):
        return False
    return "Learner" in _in_course(roles) or STAFF.isdisjoint(_in_course(roles) | _anywhere(roles))


def may_place_links(roles: Collection[str]) -> bool:
    """An account admin who is not enrolled has only the institution's role."""
    is_admin = not _anywhere(roles).isdisjoint(("Administrator", "SysAdmin", "AccountAdmin"))
    return is_admin or not _in_course(roles).isdisjoint(("Instructor", "ContentDeveloper"))


def _in_course(roles: Collection[str]) -> set[str]:
    """The principal role in `membership#Instructor`, `membership/Instructor#Grader` or a bare `Instructor`."""
    pattern = rf"(?:{re.escape(MEMBERSHIP)}[/#]|urn:lti:role:ims/lis/)?(\w+)(?:[#/]\w+)?"
    return {match[1] for role in roles if (match := re.fullmatch(pattern, role))}


def _anywhere(roles: Collection[str]) -> set[str]:
    return {re.split("[#/]", role)[-1] for role in roles}
