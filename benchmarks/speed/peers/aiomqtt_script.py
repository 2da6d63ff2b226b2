"""paho_script.py's monitor on aiomqtt. Usage: aiomqtt_script.py PORT MODEL EVERY"""

import asyncio
import sys

import aiomqtt
from paho_script import TOPICS, Monitor


async def main():
    monitor = Monitor(*sys.argv[2:])
    async with aiomqtt.Client("127.0.0.1", int(sys.argv[1])) as client:
        await client.subscribe(TOPICS)
        print("is online", flush=True)
        async for message in client.messages:
            if answer := monitor.handle(message.topic.value, message.payload):
                await client.publish(*answer, qos=1)


asyncio.run(main())
