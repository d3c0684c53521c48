"""`probeid completion`"""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command()
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script with which SHELL completes commands, options and bank names.

    \b
    bash, in ~/.bashrc:   eval "$(probeid completion bash)"
    zsh, in ~/.zshrc:     eval "$(probeid completion zsh)"
    fish, in config.fish: probeid completion fish | source
    """
    click.echo(_SHELLS[shell](context.find_root().command, {}, "probeid", "_PROBEID_COMPLETE").source())
