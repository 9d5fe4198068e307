from llm import Message
from s14_gateway import gateway


def hand_over(agent, file, workspace, role="harness"):
    return agent.run(Message(role, file.read_text()), agent.new_session(workspace, purpose="folder"))


def also_tell(agent, chat):
    before = agent.tell

    def tell(notice):
        before(notice)
        gateway.deliver(agent, f"{chat}#", notice)

    agent.tell = tell


WRONG = {
    "hand_over": lambda agent, file, workspace: hand_over(agent, file, workspace, "human"),
    "also_tell": lambda agent, chat: None,
}
