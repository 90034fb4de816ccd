// Draws the models that show, with three.js, and only when something has changed.

import * as THREE from "/three/build/three.module.js";
import { Controls } from "./controls.js";
import { levelColor } from "./levels.js";
import { loadModel, meshesOf, texturesOf } from "./models.js";

const SUN = new THREE.Vector3(0.55, 0.75, 0.35).normalize();

/** From the zenith, through the horizon, to the ground. */
function sky() {
  const context = new OffscreenCanvas(256, 128).getContext("2d");
  const gradient = context.createLinearGradient(0, 0, 0, 128);
  [[0, "#4f86cf"], [0.35, "#8db6e6"], [0.5, "#dfe9f3"], [0.54, "#b4bfca"], [1, "#7c8793"]].forEach((stop) => gradient.addColorStop(...stop));
  Object.assign(context, { fillStyle: gradient }).fillRect(0, 0, 256, 128);
  const texture = new THREE.CanvasTexture(context.canvas, THREE.EquirectangularReflectionMapping);
  return Object.assign(texture, { colorSpace: THREE.SRGBColorSpace });
}

export class Stage {
  camera = new THREE.PerspectiveCamera(59, 1, 0.3, 1e6);
  #scene = new THREE.Scene();
  #models = new THREE.Group();
  #sun = new THREE.DirectionalLight(0xfff2dd, 2.4);
  #outline = new THREE.Box3Helper(new THREE.Box3(), 0xffffff);
  #floor = 0;
  #isTinted = false;
  #isDirty = true;

  /** Throws without WebGL. */
  constructor(canvas, { onMove, onPick, onDrawn }) {
    this.renderer = new THREE.WebGLRenderer({ canvas, antialias: true, logarithmicDepthBuffer: true });
    this.renderer.toneMapping = THREE.NeutralToneMapping;
    this.renderer.shadowMap.enabled = this.#sun.castShadow = true;
    this.#sun.shadow.mapSize.setScalar(2048);
    Object.assign(this.#scene, { background: sky(), environment: sky(), environmentIntensity: 0.85 });
    this.#scene.add(this.#models, this.#sun, this.#sun.target, this.#outline);
    this.onMove = () => {
      this.#isDirty = true;
      onMove();
    };
    const speed = () => 15 + Math.abs(this.camera.position.y - this.#floor);
    const controls = new Controls(this.camera, canvas, { speed, onMove: this.onMove, onClick: (x, y) => onPick(this.#pick(x, y)) });
    new ResizeObserver(() => this.#resize(canvas)).observe(canvas);
    let last = 0;
    this.renderer.setAnimationLoop((now) => {
      controls.update(Math.min(now - last, 100) / 1000);
      last = now;
      if (this.#isDirty) onDrawn(this.draw());
    });
  }

  /** From above a corner of `bounds`, near enough for a grid with this range to show its actors. */
  overlook(bounds, range) {
    const box = new THREE.Box3(new THREE.Vector3(...bounds.min), new THREE.Vector3(...bounds.max));
    const [centre, size] = [box.getCenter(new THREE.Vector3()), box.getSize(new THREE.Vector3())];
    const distance = Math.min(Math.max(size.length() * 0.9, 5), range * 1.3);
    this.#floor = box.min.y;
    const target = centre.setY(box.min.y + Math.min(size.y / 4, distance / 10));
    this.lookFrom(new THREE.Vector3(0.6, 0.45, 0.66).setLength(distance).add(target).toArray(), target.toArray());
  }

  lookFrom(position, target) {
    this.camera.position.set(...position);
    this.camera.lookAt(...target);
    this.onMove();
  }

  source() {
    return { position: this.camera.position.toArray(), direction: this.camera.getWorldDirection(new THREE.Vector3()).toArray() };
  }

  async load({ file, cell, hlod, level }) {
    const model = await loadModel(file.uri);
    model.userData = { cell, hlod };
    for (const mesh of meshesOf(model)) {
      const { map, alphaTest, side, flatShading } = mesh.material;
      const tinted = new THREE.MeshLambertMaterial({ color: levelColor(level), map: alphaTest ? map : null, alphaTest, side, flatShading });
      Object.assign(mesh, { castShadow: true, receiveShadow: true, userData: { looks: [mesh.material, tinted] } });
    }
    return model;
  }

  async warmUp(model) {
    meshesOf(model).flatMap((mesh) => texturesOf(mesh.material)).forEach((texture) => this.renderer.initTexture(texture));
    this.renderer.compile(model, this.camera, this.#scene);
  }

  show(model, isShown) {
    this.#models[isShown ? "add" : "remove"](model);
    this.#dress(model);
  }

  free(model) {
    this.show(model, false);
    for (const mesh of meshesOf(model)) {
      const { looks } = mesh.userData;
      [mesh.geometry, ...looks, ...looks.flatMap(texturesOf)].forEach((resource) => resource.dispose());
      if (mesh.isInstancedMesh) mesh.dispose();
    }
  }

  tint(isTinted) {
    this.#isTinted = isTinted;
    this.#dress(this.#models);
  }

  /** Null for none. */
  outline(bounds) {
    this.#outline.visible = Boolean(bounds);
    if (bounds) this.#outline.box.set(new THREE.Vector3(...bounds.min), new THREE.Vector3(...bounds.max));
    this.#isDirty = true;
  }

  /** The cell and the HLOD of each model that shows. */
  shown() {
    return this.#models.children.map((model) => model.userData);
  }

  /** Returns what it cost, without the shadows. */
  draw() {
    const reach = 120 + 2 * Math.abs(this.camera.position.y - this.#floor);
    const ahead = this.camera.getWorldDirection(new THREE.Vector3()).setY(0).setLength(reach * 0.7);
    this.#sun.target.position.copy(this.camera.position).add(ahead).setY(this.#floor);
    this.#sun.position.copy(this.#sun.target.position).addScaledVector(SUN, 2 * reach);
    Object.assign(this.#sun.shadow.camera, { left: -reach, right: reach, bottom: -reach, top: reach, far: 4 * reach }).updateProjectionMatrix();
    this.#sun.shadow.normalBias = reach / 600;
    this.renderer.render(this.#scene, this.camera);
    this.#isDirty = false;
    const sizes = meshesOf(this.#models).map(({ geometry, count }) => (geometry.index.count / 3) * (count ?? 1));
    return { triangles: sizes.reduce((sum, size) => sum + size, 0), draws: sizes.length };
  }

  #dress(model) {
    meshesOf(model).forEach((mesh) => (mesh.material = mesh.userData.looks[Number(this.#isTinted)]));
    this.#isDirty = true;
  }

  #resize({ clientWidth, clientHeight }) {
    this.renderer.setPixelRatio(devicePixelRatio);
    this.renderer.setSize(clientWidth, clientHeight, false);
    Object.assign(this.camera, { aspect: clientWidth / clientHeight }).updateProjectionMatrix();
    this.#isDirty = true;
  }

  /** `x` and `y` are shares of the canvas. */
  #pick(x, y) {
    const ray = new THREE.Raycaster();
    ray.setFromCamera(new THREE.Vector2(2 * x - 1, 1 - 2 * y), this.camera);
    let object = ray.intersectObject(this.#models)[0]?.object;
    while (object && object.parent !== this.#models) object = object.parent;
    return object?.userData ?? null;
  }
}
