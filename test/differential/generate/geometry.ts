import type { Random } from '../../../src/cli/verify/random.js';
import { several, weighted } from './values.js';

/** Where coordinates wrap around, where the faces of S2's cube meet, and somewhere plain. */
const CENTERS = [
  [0, 0],
  [180, -16],
  [45, 35.26],
  [10, 88],
  [-3.7, 40.4],
];
const SPANS_IN_DEGREES = [0.01, 1, 20, 60];

/** Makes geometry within one neighbourhood, so that much of it overlaps. */
export class Terrain {
  readonly span: number;
  readonly #center: number[];

  constructor(private readonly random: Random) {
    this.#center = random.pick(CENTERS);
    // Near a pole the smallest shapes are so thin that points fall within the millimetres that count as touching.
    this.span = random.pick(SPANS_IN_DEGREES.slice(Number(this.#center[1] > 80)));
  }

  /** Whether it comes near a pole or the 180th meridian. */
  get wraps(): boolean {
    return this.span > 1 || this.#center[0] === 180 || this.#center[1] > 80;
  }

  /** A share of the neighbourhood's size, in degrees. */
  length(): number {
    return this.span * this.random.fraction();
  }

  position(): number[] {
    return this.#around(this.#center, this.length(), 2 * Math.PI * this.random.fraction());
  }

  point() {
    return { type: 'Point', coordinates: this.position() };
  }

  /** Its vertices go round a centre in either direction. Near a pole, that may make its edges cross. */
  ring(center = this.position(), radius = this.length()): number[][] {
    const { random } = this;
    const [count, turn] = [random.pick([3, 4, 5, 9, 80]), random.pick([2, -2]) * Math.PI];
    const corner = (_, at: number) =>
      this.#around(center, radius * (0.5 + random.fraction() / 2), (turn * (at + random.fraction() / 3)) / count);
    const corners = Array.from({ length: count }, corner);
    return [...corners, corners[0]];
  }

  area() {
    const { random } = this;
    return weighted(
      random,
      [3, () => ({ type: 'Polygon', coordinates: this.#rings() })],
      [1, () => ({ type: 'MultiPolygon', coordinates: several(random, 1, 3, () => this.#rings()) })],
    );
  }

  geometry() {
    const { random } = this;
    const line = () => several(random, 2, 4, () => this.position());
    return weighted(
      random,
      [4, () => this.point()],
      [4, () => this.area()],
      [2, () => ({ type: 'LineString', coordinates: line() })],
      [1, () => ({ type: 'MultiPoint', coordinates: line() })],
      [1, () => ({ type: 'MultiLineString', coordinates: [line(), line()] })],
      [1, () => ({ type: 'GeometryCollection', geometries: [this.point(), this.area()] })],
      [0.5, () => ({ type: 'Polygon', coordinates: [this.#scribble()] })],
    );
  }

  #rings(): number[][][] {
    const [center, radius] = [this.position(), this.length()];
    return [this.ring(center, radius), ...(this.random.chance(0.3) ? [this.ring(center, radius / 3)] : [])];
  }

  #scribble(): number[][] {
    const corners = several(this.random, 3, 5, () => this.position());
    return [...corners, corners[0]];
  }

  /** Rounded, so that a seed gives the same case whatever the last digit of a sine is. */
  #around([x, y]: number[], distance: number, angle: number): number[] {
    const [east, north] = [x + distance * Math.cos(angle), y + distance * Math.sin(angle)];
    const isOverPole = Math.abs(north) > 90;
    const longitude = ((east + (isOverPole ? 720 : 540)) % 360) - 180;
    return [longitude, isOverPole ? Math.sign(north) * 180 - north : north].map((each) => Number(each.toFixed(9)));
  }
}
