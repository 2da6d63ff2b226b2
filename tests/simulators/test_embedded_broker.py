import asyncio

from fcwatch.broker import Broker
from simulator_bridge.embedded_broker import embedded_broker


def test_clients_may_connect_while_others_subscribe():
    async def join(broker, number):
        for visit in range(3):
            async with broker.client() as client:
                for topic in range(number):
                    await client.subscribe(f"plant/{number}/{visit}/{topic}")
                await client.publish(f"plant/{number}", "sample", qos=1)

    async def crowd():
        async with embedded_broker() as url, Broker(url=url).client() as agent:
            for number in range(20):  # amqtt pauses at each of these while it greets a client
                await agent.publish(f"status/{number}", "online", qos=1, retain=True)
                await agent.subscribe(f"status/{number}")
            await asyncio.gather(*(join(Broker(url=url), number) for number in range(8)))

    asyncio.run(crowd())
