"""The grants that approvers give."""


async def test_a_grant_covers_one_prefix_for_one_person_in_one_task(team):
    team.file("Makefile", "check:\n\t@echo checked\nship:\n\t@echo shipped\n")
    await team.start()
    asked = await team.sender.writes("!make check")
    card = await team.next_card()
    assert "covers `" not in card.text  # it is the command as shown
    await team.approver.clicks(card, "Allow for this task")
    await team.hears("checked")
    await team.sender.writes("!make check")
    await team.hears("checked")
    await team.sender.writes("grants")
    await team.hears("make check for")

    for text in ("!make ship", "!make check; rm README.md"):
        await team.sender.writes(text)
        await team.approver.clicks(await team.next_card(), "Deny")
        await team.hears("denied it")
    await team.sender.writes("revoke")
    await team.hears("Revoked: make check")
    await team.sender.writes("!make check")
    assert (await team.next_card()).room == asked.room


async def test_a_grant_is_not_for_other_people_or_other_tasks(team):
    team.file("Makefile", "check:\n\t@echo checked\n")
    await team.start()
    asked = await team.sender.mentions("!make check")
    await team.approver.clicks(await team.next_card(), "Allow for this task")
    await team.hears("checked")
    await team.second_approver.mentions("!make check", follows=asked)
    await team.approver.clicks(await team.next_card(), "Deny")
    await team.sender.mentions("!make check", room=team.chat.other_room)
    assert (await team.next_card()).room == team.chat.other_room


async def test_a_grant_outlives_a_restart_and_so_does_its_end(team):
    team.file("Makefile", "check:\n\t@echo checked\n")
    await team.start()
    await team.sender.writes("!make check")
    await team.approver.clicks(await team.next_card(), "Allow for this task")
    await team.hears("checked")
    await team.stop()
    await team.start()
    await team.sender.writes("!make check")
    await team.hears("checked")
    await team.sender.writes("revoke")
    await team.hears("Revoked: make check")
    await team.stop()
    await team.start()
    await team.sender.writes("!make check")
    assert "make check" in (await team.next_card()).text


async def test_a_grant_expires(team):
    team.config["approvals"]["grant_seconds"] = 300
    team.file("Makefile", "check:\n\t@echo checked\n")
    await team.start()
    await team.sender.mentions("!make check")
    await team.approver.clicks(await team.next_card(), "Allow for this task")
    await team.hears("checked")
    await team.clock.advance(200)
    await team.sender.mentions("!make check")
    await team.hears("checked")
    await team.clock.advance(100)
    await team.sender.mentions("!make check")
    assert "make check" in (await team.next_card()).text


async def test_a_grant_cannot_be_typed_where_the_card_offers_none(team):
    await team.start()
    report = team.file("report.csv")
    await team.sender.mentions("!rm report.csv")
    card = await team.next_card()
    assert "Allow for this task" not in card.buttons
    await team.approver.mentions(f"allow {await team.code_of(card)}")
    await team.hears("does not offer")
    assert report.exists()
