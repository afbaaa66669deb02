// Fetches the servers that the tests need beforehand, for a run that is cut off from the network.
import { obtainEtcd } from './etcd.js';
import { obtainPostgres } from './postgres.js';

obtainEtcd();
obtainPostgres();
