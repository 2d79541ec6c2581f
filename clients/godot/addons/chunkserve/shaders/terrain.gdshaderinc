// By material id. `layers` holds the top, side and bottom texture, or -1 for none.
uniform vec4 colors[256] : source_color;
uniform vec3 layers[256];
uniform sampler2DArray textures : source_color, filter_nearest_mipmap, repeat_enable;
uniform float daylight = 1.0;

varying flat vec4 color;
varying flat float layer;
// The shares of linear colour that the sky lights, and that lamps add to it.
varying vec2 shares;

void vertex() {
	int id = int(UV2.x);
	color = colors[id];
	layer = dot(layers[id], vec3(equal(vec3(UV2.y), vec3(0.0, 1.0, 2.0))));
	float sky = pow(0.8, 15.0 * (1.0 - max(COLOR.g + daylight - 1.0, 0.0)));
	float lamp = pow(0.8, 15.0 * (1.0 - COLOR.b));
	shares = COLOR.r * vec2(sky, max(lamp - sky, 0.0));
}

vec4 paint(vec2 uv, vec4 plain, float texture_layer) {
	vec4 texel = texture(textures, vec3(uv, texture_layer));
	return texture_layer < 0.0 ? plain : texel;
}

// The Compatibility renderer takes colours in sRGB.
vec3 dimmed(vec3 rgb, float share, bool is_srgb) {
	return rgb * (is_srgb ? pow(max(share, 1e-6), 1.0 / 2.2) : share);
}

void fragment() {
	vec4 painted = paint(UV, color, layer);
#ifdef EMISSIVE
	ALBEDO = dimmed(painted.rgb, COLOR.r, OUTPUT_IS_SRGB);
#else
	ALBEDO = dimmed(painted.rgb, shares.x, OUTPUT_IS_SRGB);
	// Lamps shine whatever the scene's own lights do.
	EMISSION = dimmed(painted.rgb, shares.y, OUTPUT_IS_SRGB);
	SPECULAR = 0.0;
#endif
#if defined(CUTOUT) || defined(TRANSLUCENT)
	ALPHA = painted.a;
#endif
#ifdef CUTOUT
	ALPHA_SCISSOR_THRESHOLD = 0.5;
#endif
}
