// Importing a CommonJS package from a module makes Node.js scan all of it for its exports. For this large one that takes
// several times longer than running it, each time that a node starts.

import s2js = require('s2js');

export = s2js;
