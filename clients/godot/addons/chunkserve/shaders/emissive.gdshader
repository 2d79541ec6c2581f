shader_type spatial;
render_mode unshaded;

#define EMISSIVE
#include "terrain.gdshaderinc"
