import { Text } from 'ink';
import { hasColour, printable } from '../../../output/terminal.js';

export function StatusLine({ isConnected, facts }: { isConnected: boolean; facts: readonly string[] }) {
  const isColoured = hasColour(process.stdout);
  return (
    <Text wrap="truncate-middle">
      <Text color={isColoured ? (isConnected ? 'green' : 'yellow') : undefined}>
        {isConnected ? '● watching' : '○ reconnecting to'}
      </Text>
      <Text dimColor={isColoured}>{printable(` ${facts.join(' · ')}`)}</Text>
    </Text>
  );
}
