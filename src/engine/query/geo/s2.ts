import s2js from './s2-package.cjs';

export import s1 = s2js.s1;
export import s2 = s2js.s2;
