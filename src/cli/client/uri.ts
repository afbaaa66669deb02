import { Failure } from '../failure.js';

const PARTS = /^mongodb(?:\+srv)?:\/\/(?:[^@/?#]*@)?([^@/?#]+)(?:\/[^@?]*)?(?:\?(.*))?$/s;
const HOST = /^(\[[^\]]+\]|[^:[\]]+)(:\d{1,5})?$/;
/** An option's value may have an @ in it, as a path or the name of an application does. */
const OPTION = /^([a-z]+=.*)?$/is;

/**
 * Refuses a URI in which the end of the password cannot be told. The driver would take the rest of such a password for
 * a host, a database or an option, and then look it up or quote it in an error. So nothing of the URI is repeated.
 */
export function checkUri(uri: string): void {
  const [, hosts, query = ''] = PARTS.exec(uri) ?? [];
  const isWhole =
    hosts?.split(',').every((host) => HOST.test(host)) && query.split('&').every((each) => OPTION.test(each));
  // In `user:12?a=b@host` all of that holds, so an @ among the options also needs the slash that belongs before them.
  if (isWhole && (!query.includes('@') || /^[^?]*\/\/[^?]*\/[^?]*\?/.test(uri))) return;
  const problem = /^mongodb(\+srv)?:\/\//.test(uri) ? 'it is malformed' : 'it does not begin with mongodb://';
  throw new Failure(
    'usage',
    `Cannot use the URI: ${problem}. It is not shown, since it may hold a password.`,
    'Write one such as mongodb://USER:PASSWORD@127.0.0.1:27017/?OPTION=VALUE. In a name or a password, write @ / ? # : % as %40 %2F %3F %23 %3A %25.',
  );
}
