shader_type spatial;
render_mode cull_disabled;

#define TRANSLUCENT
#include "terrain.gdshaderinc"
