"""A small bot on discord.py, for the fake to serve. Its arguments are the address and the token."""

import io
import sys

import discord
import yarl

root, token = sys.argv[1:]
discord.http.Route.BASE = f"{root}/api/v10"
discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(f"ws{root[4:]}/gateway")

intents = discord.Intents(guilds=True, messages=True, message_content=True)
bot = discord.Client(
    intents=intents, allowed_mentions=discord.AllowedMentions.none(), guild_ready_timeout=0.05
)


@bot.event
async def on_interaction(click):
    thanks = f"{click.user.display_name} said {click.data['custom_id']}."
    await click.response.send_message(thanks, ephemeral=True)
    await click.message.edit(content="Approved.", view=None)


@bot.event
async def on_guild_available(guild):
    await guild.text_channels[0].send(f"Ready, with the role {guild.self_role.name}.")


@bot.event
async def on_message(message):
    if message.author.bot:
        return
    if message.guild is None:
        await message.reply(f"Heard {message.content}.")
        return
    await message.add_reaction("👀")
    thread = await message.create_thread(name="Task")
    [file] = (await message.channel.fetch_message(message.id)).attachments
    await thread.send(file=discord.File(io.BytesIO(await file.read()), "copy.png"))
    count = len([each async for each in thread.history()])
    card = discord.ui.View().add_item(discord.ui.Button(label="Approve", custom_id="yes"))
    try:
        await thread.send("x" * 2001)
    except discord.HTTPException as error:
        await thread.send(f"**{count}** earlier, error {error.code}, @everyone", view=card)


bot.run(token)
