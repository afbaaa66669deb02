import { Failure } from '../failure.js';

// The `TESELA_` variables of `start`. oclif reads them for the flags that name them, once they have been tidied here.

const PREFIX = 'TESELA_';
/** It names the executable, and belongs to no flag. */
const ETCD_VARIABLE = 'TESELA_ETCD';

/**
 * Kubernetes gives each pod variables for every service. For one called `tesela` or `tesela-peer`, `TESELA_PORT` or
 * `TESELA_PEER_PORT` is among them, and holds a URL.
 */
const isInjected = (name: string, value: string): boolean =>
  /_SERVICE_(HOST|PORT(_\w+)?)$|_PORT_\d+_(TCP|UDP|SCTP)(_\w+)?$/.test(name) ||
  (name.endsWith('_PORT') && /^(tcp|udp|sctp):\/\//.test(value));

type Flags = Record<string, { readonly env?: string | undefined; readonly type: string; readonly allowNo?: boolean }>;

/** Takes out what Kubernetes has injected, and puts each switch in the one form that oclif reads rightly. */
export function tidyVariables(flags: Flags, env = process.env): void {
  for (const [name, value = ''] of Object.entries(env)) {
    if (name.startsWith(PREFIX) && isInjected(name, value)) delete env[name];
  }
  for (const { env: name, type, allowNo } of Object.values(flags)) {
    const value = name && env[name]?.trim().toLowerCase();
    if (!name || !value || type !== 'boolean') continue;
    const isOn = /^(true|1|yes|y|on)$/.test(value);
    if (!isOn && !/^(false|0|no|n|off)$/.test(value)) {
      throw new Failure('usage', `${name} must be true or false, not ${JSON.stringify(env[name])}.`);
    }
    // A switch that is off would otherwise count as given, and conflict with other flags.
    if (isOn || allowNo) env[name] = `${isOn}`;
    else delete env[name];
  }
}

/** The names of the variables that none of these flags reads, and so are probably mistyped. */
export function unknownVariables(flags: Flags, env = process.env): string[] {
  const known = new Set([ETCD_VARIABLE, ...Object.values(flags).map((flag) => flag.env)]);
  return Object.keys(env).filter((name) => name.startsWith(PREFIX) && !known.has(name));
}
