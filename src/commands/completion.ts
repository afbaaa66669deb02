import { Args } from '@oclif/core';
import { BaseCommand } from '../cli/base-command.js';
import { completionScript, SHELLS } from '../cli/help/completion.js';

export default class Completion extends BaseCommand {
  static override summary = 'Print a script that completes commands and flags in bash, zsh or fish.';
  static override examples = [
    { description: 'In ~/.bashrc:', command: 'source <(<%= config.bin %> completion bash)' },
    { description: 'In ~/.zshrc, after compinit:', command: 'source <(<%= config.bin %> completion zsh)' },
    { description: 'In ~/.config/fish/config.fish:', command: '<%= config.bin %> completion fish | source' },
  ];
  static override args = {
    shell: Args.option({ options: SHELLS })({ description: 'The shell.', required: true, ignoreStdin: true }),
  };

  async run(): Promise<void> {
    const { args } = await this.parse(Completion);
    this.log(completionScript(args.shell, this.config));
  }
}
