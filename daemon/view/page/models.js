// Loads the cache's glTF files. A texture that many of them use is decoded, and put on the GPU, once.

import { LoadingManager, Texture, TextureSource } from "/three/build/three.module.js";
import { GLTFLoader } from "/three/examples/jsm/loaders/GLTFLoader.js";
import { headers, request } from "./api.js";

/** By file name: a promise while it loads, and then a weak reference. */
const images = new Map();

function image(url) {
  const name = url.split("/").slice(-2).join("/");
  const known = images.get(name);
  const found = known instanceof WeakRef ? known.deref() : known;
  if (found) return Promise.resolve(found);
  const decode = async (response) =>
    new TextureSource(await createImageBitmap(await response.blob(), { premultiplyAlpha: "none", colorSpaceConversion: "none" }));
  const loading = request(`objects/${name}`).then(decode);
  images.set(name, loading);
  loading.then((source) => images.set(name, new WeakRef(source))).catch(() => images.delete(name));
  return loading;
}

const textureOf = (source) => Object.assign(new Texture(), { source, anisotropy: 4, version: 1 });

function loadTexture(url, onLoad, _onProgress, onError) {
  image(url).then((source) => onLoad(textureOf(Object.assign(source, { version: 1 }))), onError);
}

const manager = new LoadingManager().addHandler(/\.(png|jpg)$/, { load: loadTexture });
const loader = new GLTFLoader(manager).setRequestHeader(headers);

export const loadModel = async (uri) => (await loader.loadAsync(`/v1/${uri}`)).scene;

export function meshesOf(model) {
  const meshes = [];
  model.traverse((object) => object.isMesh && meshes.push(object));
  return meshes;
}

export const texturesOf = (material) => Object.values(material).filter((value) => value?.isTexture);
